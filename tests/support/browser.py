import httpx


class Browser(httpx.Client):
    """Keeps cookies, follows redirects and posts forms."""

    def __init__(self, url, **options):
        super().__init__(
            base_url=url,
            follow_redirects=True,
            trust_env=False,
            verify=False,
            timeout=60,
            **options,
        )

    def submit(self, path, **fields):
        self.get("/sign-in/")
        return self.post(path, data={"csrfmiddlewaretoken": self.cookies["csrftoken"], **fields})
