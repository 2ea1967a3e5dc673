// Where each step and link goes. Dagre lays out the workflow, and each group beside it.
import { Graph, layout } from "../../vendor/dagre.esm.js";

const HUB = 4; // With this many side links into a step, only the first is drawn as a line.
const [NARROWEST, WIDEST, HEIGHT] = [72, 200, 46];
const [ROW, LETTER, MARGIN, TITLE] = [14, 5.6, 20, 28];

export function linksOf(nodes) {
  const known = new Set(nodes.map(({ id }) => id));
  return nodes.flatMap((node) =>
    Object.entries(node.leads).flatMap(([outcome, names]) =>
      names.map((name) => {
        const id = node.group ? `${node.group}/${name}` : name;
        const labelled = [outcome, name].find((key) => Object.hasOwn(node.labels, key));
        const isUsual = outcome === node.outcomes[0];
        const isAChoice = node.type === "condition" && outcome !== "blocked";
        return {
          from: node.id,
          to: known.has(id) ? id : null,
          name,
          outcome,
          label: labelled ? node.labels[labelled].slice(0, 40) : outcome,
          isUsual,
          isBack: isUsual && node.type === "loop",
          isMain: isUsual || isAChoice || names.length > 1,
        };
      }),
    ),
  );
}

/** The rest of the links into a hub, and those to `end` or `fail`, are written on their step. */
function markExits(links) {
  const sideLinks = Map.groupBy(links.filter((link) => !link.isMain), (link) => link.to);
  for (const link of links) {
    const alike = sideLinks.get(link.to) ?? [];
    const isOneOfMany = alike.length >= HUB && alike.indexOf(link) > 0;
    link.isExit = !link.to || link.to === link.from || isOneOfMany;
    link.text = link.isExit ? `${link.label} → ${link.name}`.slice(0, 36) : link.label;
  }
}

function boxOf(node, links) {
  const exits = links.filter((link) => link.from === node.id && link.isExit);
  const longest = Math.max(0, ...exits.map(({ text }) => text.length));
  const about = [node.kind, node.gist].filter(Boolean).join(" · ");
  const own = Math.min(WIDEST, Math.max(NARROWEST, node.name.length * 8, about.length * LETTER));
  const height = Math.max(HEIGHT, exits.length * ROW + 10);
  return { node, about, exits, width: own + longest * LETTER + 28, height };
}

/** Dagre keeps it in a straight line. */
function usualWay(first, links) {
  const way = new Set([first]);
  for (const id of way) {
    const onward = links.find(({ from, isUsual, isBack }) => from === id && isUsual && !isBack);
    if (onward) way.add(onward.to);
  }
  return [...way];
}

/** Links meet a step at its top or bottom, so that none passes under its neighbours. */
function docked({ x, y, width, height }, toward) {
  const reach = width / 2 - MARGIN;
  const aside = (reach * (toward.x - x)) / Math.max(Math.abs(toward.x - x), reach + 2 * MARGIN);
  const isNear = Math.abs(toward.x - x) < reach / 2;
  return { x: isNear ? toward.x : x + aside, y: y + (Math.sign(toward.y - y) * height) / 2 };
}

function arrange(boxes, links) {
  const graph = new Graph({ multigraph: true });
  const spacing = { nodesep: 20, edgesep: 12, ranksep: 36, marginx: MARGIN, marginy: MARGIN };
  graph.setGraph(spacing);
  for (const box of boxes) graph.setNode(`=${box.node.id}`, box);
  links.forEach((link, index) => {
    const ends = link.isBack ? [link.to, link.from] : [link.from, link.to];
    const weight = link.isMain && !link.isBack ? 8 : 1;
    const width = link.text.length * LETTER + 8;
    Object.assign(link, { width, height: ROW, labelpos: "c", weight });
    graph.setEdge(`=${ends[0]}`, `=${ends[1]}`, link, String(index));
  });
  layout(graph, { corePath: usualWay(boxes[0].node.id, links).map((id) => `=${id}`) });
  for (const link of links) {
    const { points } = link;
    if (link.isBack) points.reverse();
    points[0] = docked(graph.node(`=${link.from}`), points[1]);
    points[points.length - 1] = docked(graph.node(`=${link.to}`), points.at(-2));
  }
  return graph.graph();
}

export function planOf({ nodes, groups }) {
  const links = linksOf(nodes);
  markExits(links);
  const boxes = new Map(nodes.map((node) => [node.id, boxOf(node, links)]));
  const frames = [];
  let [left, top, width, height] = [0, 0, 0, 0];
  for (const group of ["", ...groups.map(({ id }) => id)]) {
    const own = [...boxes.values()].filter(({ node }) => node.group === group);
    const lines = links.filter((link) => !link.isExit && boxes.get(link.from).node.group === group);
    const size = own.length ? arrange(own, lines) : { width: WIDEST, height: HEIGHT };
    const inset = group ? TITLE : 0;
    for (const point of [...own, ...lines, ...lines.flatMap(({ points }) => points)]) {
      point.x += left;
      point.y += top + inset;
    }
    if (group) frames.push({ group, left, top, width: size.width, height: size.height + inset });
    width = Math.max(width, left + size.width);
    height = Math.max(height, top + inset + size.height);
    [left, top] = group ? [left, top + inset + size.height + MARGIN] : [size.width, MARGIN];
  }
  return { boxes, links, frames, width: width + (frames.length ? MARGIN : 0), height };
}

/** A smooth line through dagre's points. */
export function lineThrough(points) {
  const curves = points.slice(1).map(({ x, y }, index) => {
    const middle = (points[index].y + y) / 2;
    return `C${points[index].x},${middle} ${x},${middle} ${x},${y}`;
  });
  return `M${points[0].x},${points[0].y} ${curves.join(" ")}`;
}

/** For a link that was not laid out: from the side of one step to the side of the other. */
export function arcBetween(from, to) {
  const isApart = Math.abs(to.x - from.x) > (from.width + to.width) / 2;
  const way = isApart && to.x < from.x ? -1 : 1;
  const back = isApart ? -way : way;
  const [x1, x2] = [from.x + (way * from.width) / 2, to.x + (back * to.width) / 2];
  const y2 = from === to ? to.y - 12 : to.y;
  return `M${x1},${from.y} C${x1 + way * 50},${from.y} ${x2 + back * 50},${y2} ${x2},${y2}`;
}
