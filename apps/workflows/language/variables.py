"""The variables that a workflow may hand to a command. Their values can come from anyone."""

import re

from apps.core.text import one_line

_ACTED_ON = {
    "Rensei": r"RENSEI_.*|HOME|PWD|LANG|(?i:(https?|all|no)_proxy)|SSL_CERT_.*",
    "the loader": r"(LD|DYLD|MALLOC|LC)_.*|GLIBC_TUNABLES|GCONV_PATH|(LOC|NLS)PATH|TMPDIR",
    "the shell": (
        r"BASH(_.*|OPTS|PID)?|ENV|SHELL(OPTS)?|(CD)?PATH|IFS|PS[0-4]|PROMPT_COMMAND|OLDPWD|SHLVL"
        r"|(GLOB|EXEC)IGNORE|POSIXLY_CORRECT|S?RANDOM|SECONDS|OPTIND|LINENO|HISTCMD|E?UID|PPID|_"
    ),
    "an interpreter": (
        r"PYTHON[A-Z]+|NODE_(OPTIONS|PATH)|(PERL5?|RUBY)(OPT|LIB)|CLASSPATH"
        r"|(JAVA_TOOL|_JAVA|JDK_JAVA)_OPTIONS"
    ),
    "git": r"GIT_(CONFIG.*|SSH.*|EXEC_PATH|EXTERNAL_DIFF|ASKPASS|EDITOR|PAGER|DIR|PROXY_COMMAND)",
}


def require_harmless(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z_]\w{0,199}", name, re.ASCII):
        raise ValueError(f"`{one_line(name, 60)}` is no name: use letters, digits and underscores")
    for who, names in _ACTED_ON.items():
        if re.fullmatch(names, name):
            raise ValueError(f"{who} acts on `{name}`, so give the variable another name")
