// Not every browser lets a style sheet unfold details for print.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  folded.forEach((each) => (each.open = true));
  addEventListener("afterprint", () => folded.forEach((each) => (each.open = false)), { once: true });
});

// A browser would break a line after any hyphen, and so in the middle of an option.
function showCode(block, text) {
  const pieces = text.split(/(?<=\s)(--?[a-z][a-z-]{0,24})/);
  const unbroken = (option) => Object.assign(document.createElement("span"), { textContent: option });
  block.replaceChildren(...pieces.map((piece, n) => (n % 2 ? unbroken(piece) : piece)));
}
document.querySelectorAll("pre").forEach((block) => showCode(block, block.textContent));
