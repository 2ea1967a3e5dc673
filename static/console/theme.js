// Runs before the first paint. The admin keeps its choice under the same key, in the same form.
{
  const root = document.documentElement;
  const chosen = JSON.parse(localStorage.getItem("adminTheme"));
  if (chosen === "light" || chosen === "dark") root.dataset.theme = chosen;

  document.addEventListener("click", ({ target }) => {
    if (!target.closest("[data-theme-switch]")) return;
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
    const kept = root.dataset.theme === system ? "auto" : root.dataset.theme;
    localStorage.setItem("adminTheme", JSON.stringify(kept));
  });
}
