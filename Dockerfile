# One image for the platform's roles and for runners. See docs/deployment.md.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
ENV PATH=/opt/rensei/venv/bin:$PATH RENSEI_CACHE=/opt/rensei/cache UV_NO_CACHE=1
WORKDIR /src

# As constraints, the pins give versions and hashes, and leave out what only the tests need.
COPY pyproject.toml requirements.txt ./
RUN python -m venv /opt/rensei/venv \
    && sed -n '/^uv==/,/[0-9a-f]$/p' requirements.txt > uv.txt \
    && pip install --quiet --no-cache-dir --require-hashes --requirement uv.txt \
    && uv pip install --quiet --python /opt/rensei/venv --compile-bytecode \
        --requirements pyproject.toml --constraints requirements.txt

COPY . .
RUN uv pip install --quiet --python /opt/rensei/venv --compile-bytecode --no-deps . \
    && pip uninstall --quiet --yes uv \
    && python -I -c "from rensei.browser.install import install; install(say=print)" \
    && rm -rf /opt/rensei/cache/harnesses

# Any of: claude codex pi opencode antigravity. Their makers' licences apply.
ARG HARNESSES=""
RUN for name in $HARNESSES; do rensei harness install "$name" || exit 1; done \
    && rm -rf /opt/rensei/cache/downloads \
    && chmod -R a+rX /opt/rensei

FROM ${BASE}
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        bash ca-certificates git git-lfs openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 rensei \
    && useradd --uid 10001 --gid 10001 --create-home rensei \
    && install --directory --owner rensei --group rensei --mode 0700 /var/lib/rensei
COPY --from=build /opt/rensei /opt/rensei
ENV PATH=/opt/rensei/venv/bin:$PATH \
    HF_HOME=/tmp/huggingface \
    RENSEI_CACHE=/opt/rensei/cache \
    RENSEI_HOME=/var/lib/rensei \
    RENSEI_EMBEDDER=/var/lib/rensei/embedder \
    RENSEI_LISTEN=0.0.0.0:8700 \
    RENSEI_LOG_FORMAT=json
USER 10001:10001
EXPOSE 8700
# Git leaves orphans, which the first process has to reap.
ENTRYPOINT ["tini", "--"]
CMD ["rensei", "serve", "web"]
