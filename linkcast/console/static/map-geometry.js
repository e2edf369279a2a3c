// Where the map's arrows lie on the screen. Each direction of a link runs from its node to the middle.

const MARGIN = 46;
const key = (...names) => names.join("\n");

/** What does not change as the map is moved: the nodes at each end, and lanes for parallel links. */
export function arrange({ nodes, links }) {
  const named = new Map(nodes.map((node) => [node.node, { ...node, degree: 0, bearings: [] }]));
  const groups = Map.groupBy(links, (link) =>
    link.dst && link.role === "core" ? key(link.src, link.dst) : key(link.src, link.inbound, ""),
  );
  const [arrows, lengths] = [[], []];
  for (const group of groups.values()) {
    const { src, dst, role } = group[0];
    const [from, to] = [
      named.get(src),
      role === "core" && dst !== src ? named.get(dst) : undefined,
    ];
    const back = to ? (groups.get(key(dst, src))?.length ?? 0) : 0;
    const lanes = Math.max(group.length, back);
    group.sort((a, b) => ((a.circuit ?? a.link) < (b.circuit ?? b.link) ? -1 : 1));
    group.forEach((link, lane) =>
      arrows.push({ link, from, to, lane, lanes, alone: lane >= back }),
    );
    from.degree += group.length;
    if (!to) continue;
    lengths.push(Math.hypot(to.x - from.x, to.y - from.y));
    from.bearings.push(Math.atan2(to.y - from.y, to.x - from.x));
  }
  for (const node of named.values()) node.opening = widestGap(node.bearings);
  // The fullest are painted last, on top.
  arrows.sort((a, b) => (a.link.utilization ?? -1) - (b.link.utilization ?? -1));
  const usual = lengths.sort((a, b) => a - b)[lengths.length >> 1] || 0.3;
  // Long links in a crowd must not be drawn as if there were room for them.
  const room = Math.min(usual, 1.3 / Math.sqrt(nodes.length));
  return { nodes: [...named.values()].sort((a, b) => b.degree - a.degree), arrows, room };
}

/** Where a node's edge ports can fan out between its links: the first angle, and the width. */
function widestGap(bearings) {
  const sorted = bearings.toSorted((a, b) => a - b);
  const gaps = sorted.map((angle, index) => [
    angle,
    (sorted[index + 1] ?? sorted[0] + 2 * Math.PI) - angle,
  ]);
  return gaps.sort((a, b) => b[1] - a[1])[0] ?? [Math.PI / 2, 2 * Math.PI];
}

/** The pixels per unit, and the centre, at which these points fill the canvas. */
export function fit(points, width, height) {
  const span = (axis) =>
    points.reduce(
      ([low, high], p) => [Math.min(low, p[axis]), Math.max(high, p[axis])],
      [1e9, -1e9],
    );
  const [[left, right], [top, bottom]] = [span("x"), span("y")];
  const scale = Math.min(
    (width - 3 * MARGIN) / (right - left || 0.5),
    (height - 2 * MARGIN) / (bottom - top || 0.5),
  );
  return { scale: Math.max(scale, 20), x: (left + right) / 2, y: (top + bottom) / 2 };
}

/** Gives each node a `place`, and each arrow a `tail` and a `tip`. Returns the usual link length. */
export function project({ nodes, arrows, room }, camera, width, height) {
  const length = room * camera.scale;
  for (const node of nodes) {
    node.place = [
      (node.x - camera.x) * camera.scale + width / 2,
      (node.y - camera.y) * camera.scale + height / 2,
    ];
  }
  for (const arrow of arrows) {
    const { link, from, to, lane, lanes } = arrow;
    const [x, y] = from.place;
    if (to) {
      const [dx, dy] = [to.place[0] - x, to.place[1] - y];
      const spacing = Math.min(20 / (Math.hypot(dx, dy) || 1), 0.5 / lanes);
      const aside = (lane - (lanes - 1) / 2) * spacing * (link.src < link.dst ? 1 : -1);
      [arrow.tail, arrow.tip] = [from.place, [x + dx / 2 - dy * aside, y + dy / 2 + dx * aside]];
    } else {
      // An edge port is a stub, whose outer half is the traffic coming in.
      const [first, gap] = from.opening;
      const [angle, reach] = [
        first + (gap * (lane + 1)) / (lanes + 1),
        Math.min(0.18 * length, 30 + 2 * lanes),
      ];
      const along = (share) => [
        x + share * reach * Math.cos(angle),
        y + share * reach * Math.sin(angle),
      ];
      [arrow.tail, arrow.tip] = [along(link.inbound ? 1.7 : 0), along(1)];
    }
  }
  return length;
}

/** The node or else the arrow under this point. */
export function hit({ nodes, arrows }, x, y, radius) {
  const node = nodes.find(({ place }) => Math.hypot(place[0] - x, place[1] - y) <= radius + 2);
  if (node) return { node };
  let [link, nearest] = [undefined, 9];
  for (const { tail, tip, link: candidate } of arrows) {
    const [dx, dy, px, py] = [tip[0] - tail[0], tip[1] - tail[1], x - tail[0], y - tail[1]];
    const share = Math.max(0, Math.min(1, (px * dx + py * dy) / (dx * dx + dy * dy)));
    const distance = Math.hypot(px - share * dx, py - share * dy);
    if (distance <= nearest) [link, nearest] = [candidate, distance];
  }
  return link && { link };
}
