// A filter applies as soon as it is chosen. The address holds it, so Back and sharing both work.
for (const menu of document.querySelectorAll(".filters select")) {
  menu.addEventListener("change", () => menu.form.requestSubmit());
}
