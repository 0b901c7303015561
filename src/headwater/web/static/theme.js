// Inside Airflow's frame the page takes Airflow's mode; outside it, the stylesheet takes the system's.
// This is not a module, so that it runs before the first paint.
if (window.frameElement) {
  const airflow = window.parent.document.documentElement;
  const follow = () => {
    document.documentElement.dataset.theme = airflow.classList.contains("dark") ? "dark" : "light";
  };
  follow();
  new MutationObserver(follow).observe(airflow, { attributeFilter: ["class"] });
}
