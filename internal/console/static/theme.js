// Applies the chosen theme. It is the one script that blocks the page, so that the other theme never flashes.
try {
  document.documentElement.dataset.theme = localStorage.getItem("glovebox-theme") ?? "";
} catch {
  // The browser keeps nothing for this site, so the system's theme stands.
}
