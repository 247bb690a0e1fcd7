// A page of source code is light or dark as the reader chose for the book.
{
  const chosen = localStorage.getItem("mode");
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  document.documentElement.dataset.theme = ["light", "dark"].includes(chosen) ? chosen : system;
}
