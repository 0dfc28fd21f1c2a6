// Lets the eye follow hotels to their new places.

const GLIDE = { duration: 650, easing: "cubic-bezier(0.3, 0, 0.1, 1)" };
const calm = matchMedia("(prefers-reduced-motion: reduce)");

// `places` says where each of the list's children stood on this page before, if it did.
export function glide(list, places) {
  if (calm.matches) return;
  const nodes = [...list.children];
  nodes.forEach((node, place) => {
    const shift = nodes[places[place]]?.offsetTop - node.offsetTop;
    if (shift) node.animate({ transform: [`translateY(${shift}px)`, "none"] }, GLIDE);
  });
}
