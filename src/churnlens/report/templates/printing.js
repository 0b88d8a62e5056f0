// Not every browser lets a style sheet unfold details for print.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  folded.forEach((each) => (each.open = true));
  addEventListener("afterprint", () => folded.forEach((each) => (each.open = false)), { once: true });
});
