// Run in the page, this lists what would keep someone from reading or using it.
(() => {
  const flaws = new Set();
  const visible = [...document.body.querySelectorAll("*")].filter((e) => e.checkVisibility());

  if (document.documentElement.scrollWidth > document.documentElement.clientWidth) flaws.add("the page scrolls sideways");

  for (const control of visible.filter((e) => e.matches("a, button, input, select"))) {
    if (!(control.ariaLabel || control.labels?.length || control.innerText)) flaws.add(`${control.outerHTML} has no name`);
  }

  // WCAG asks for a contrast of 4.5 to 1. A canvas turns any CSS color into its channels.
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  function luminance(color) {
    canvas.fillStyle = color;
    canvas.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((v) => (v <= 10 ? v / 255 / 12.92 : ((v / 255 + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  }
  function background(element) {
    const color = getComputedStyle(element).backgroundColor;
    return color === "rgba(0, 0, 0, 0)" ? background(element.parentElement) : color;
  }
  for (const element of visible.filter((e) => [...e.childNodes].some((node) => node instanceof Text && node.data.trim()))) {
    const pair = [luminance(getComputedStyle(element).color) + 0.05, luminance(background(element)) + 0.05];
    const contrast = Math.max(...pair) / Math.min(...pair);
    if (contrast < 4.5) flaws.add(`"${element.textContent}" has a contrast of ${contrast.toFixed(1)}`);
  }
  return [...flaws];
})();
