// Runs before the first paint, so that a chosen theme never flashes the other one.
{
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement.dataset;
  const preferred = () => (system.matches ? "dark" : "light");
  const apply = () => {
    root.theme = localStorage.getItem("folkmoot-theme") ?? preferred();
    dispatchEvent(new Event("themechange"));
  };
  addEventListener("themetoggle", () => {
    const next = root.theme === "dark" ? "light" : "dark";
    if (next === preferred()) localStorage.removeItem("folkmoot-theme");
    else localStorage.setItem("folkmoot-theme", next);
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}
