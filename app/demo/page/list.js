// Puts the cards in a new order, and lets the eye and the keyboard follow.

const GLIDE = { duration: 650, easing: "cubic-bezier(0.3, 0, 0.1, 1)" };
const calm = matchMedia("(prefers-reduced-motion: reduce)");

// `followed` is the node to keep in view, if any.
export function arrange(list, nodes, followed) {
  const tops = new Map([...list.children].map((node) => [node, node.getBoundingClientRect().top]));
  for (const node of tops.keys()) {
    for (const animation of node.getAnimations()) animation.cancel();
  }

  // A node that is moved loses the focus, so the others move around the one that has it.
  const focused = nodes.findIndex((node) => node.contains(document.activeElement));
  if (focused < 0) {
    list.replaceChildren(...nodes);
  } else {
    nodes[focused].before(...nodes.slice(0, focused));
    nodes[focused].after(...nodes.slice(focused + 1));
  }

  // The page jumps at once, and each card then glides from where the eye last saw it.
  (followed ?? nodes[focused])?.scrollIntoView({ block: "nearest" });
  if (calm.matches) return;
  for (const node of nodes) {
    const shift = tops.get(node) - node.getBoundingClientRect().top;
    if (shift) node.animate({ transform: [`translateY(${shift}px)`, "none"] }, GLIDE);
  }
}
