// Fitting Graphviz's layout to the cell: a long chain is cut into columns or rows, like a text.

const MARGIN = 16;
const GUTTER = 34;
const LANE = 7; // between the arrows that lead on to the next column

// A cubic Bézier spline as a line of points.
function sampled(controls) {
  const points = [controls[0]];
  for (let i = 0; i + 3 < controls.length; i += 3) {
    for (let t = 1 / 8; t <= 1; t += 1 / 8) {
      const weights = [(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t ** 3];
      points.push([0, 1].map((axis) => weights.reduce((x, w, k) => x + w * controls[i + k][axis], 0)));
    }
  }
  return points;
}

// The layout with its flow along the second axis, whichever way that runs on the screen.
function upright(layout) {
  const turn = layout.rankdir === "LR" ? ([x, y]) => [y, x] : (point) => point;
  return {
    turn,
    boxes: layout.boxes.map(([x, y, w, h]) => [...turn([x, y]), ...turn([w, h])]),
    lines: layout.arrows.map((arrow) => sampled(arrow.points).map(turn)),
    labels: layout.arrows.map((arrow) => arrow.label && [...turn(arrow.label), ...turn([70, 16])]),
  };
}

// Where the flow may be cut: just before a rank, and through at most three arrows.
function gaps({ boxes, lines }) {
  const tops = [...new Set(boxes.map(([, y, , h]) => y - h / 2 - 4))].sort((a, b) => a - b);
  return tops.slice(1).filter((at) => {
    const crossing = lines.filter((line) => line[0][1] < at && at < line.at(-1)[1]).length;
    return crossing > 0 && crossing <= 3 && boxes.every(([, y, , h]) => Math.abs(y - at) > h / 2);
  });
}

function inColumns(flow, cuts) {
  const column = (y) => cuts.filter((at) => at <= y).length;
  const extents = [0, ...cuts].map(() => [Infinity, -Infinity]);
  let length = 0;
  for (const [x, y, w = 0, h = 0] of [...flow.boxes, ...flow.labels.filter(Boolean), ...flow.lines.flat()]) {
    const [k, extent] = [column(y), extents[column(y)]];
    extent[0] = Math.min(extent[0], x - w / 2);
    extent[1] = Math.max(extent[1], x + w / 2);
    length = Math.max(length, y + h / 2 - (cuts[k - 1] ?? 0));
  }
  const inset = MARGIN + (cuts.length ? 2 * LANE : 0);
  const lefts = [MARGIN];
  for (const [least, most] of extents) lefts.push(lefts.at(-1) + most - least + GUTTER);
  const moved = ([x, y], k = column(y)) => [x - extents[k][0] + lefts[k], y - (cuts[k - 1] ?? 0) + inset];

  // Arrows that go round together keep their order, so that they do not cross.
  const lanes = cuts.map((at) => {
    const across = (line) => line.find(([, y]) => y >= at)[0];
    return flow.lines.filter((line) => line[0][1] < at && at <= line.at(-1)[1]).sort((a, b) => across(b) - across(a));
  });
  const lines = flow.lines.map((line) => line.flatMap((point, i) => {
    const detour = [];
    for (let k = column(line[Math.max(i - 1, 0)][1]); k < column(point[1]); k += 1) {
      const [x, y] = moved([point[0], cuts[k]], k);
      const lane = LANE * Math.max(lanes[k].indexOf(line), 0);
      const above = LANE * (lanes[k].length - 1) - lane;
      const [down, across, up] = [y + lane, lefts[k + 1] - GUTTER + 10 + lane, inset - 14 - above];
      const [back] = moved([point[0], cuts[k]], k + 1);
      detour.push([x, down], [across, down], [across, up], [back, up]);
    }
    return [...detour, moved(point)];
  }));
  return {
    size: flow.turn([lefts.at(-1) - GUTTER + MARGIN, length + inset + MARGIN]),
    boxes: flow.boxes.map(([x, y, w, h]) => [...flow.turn(moved([x, y])), ...flow.turn([w, h])]),
    lines: lines.map((line) => line.map(flow.turn)),
    labels: flow.labels.map((label) => label && flow.turn(moved(label))),
  };
}

// Of all ways to turn and cut the layouts, the plainest one that shows the most in `room`.
function fitted(layouts, room) {
  const scored = layouts.flatMap((layout) => {
    const flow = upright(layout);
    const [possible, end] = [gaps(flow), Math.max(...flow.boxes.map(([, y, , h]) => y + h / 2))];
    const nearest = (y) => possible.reduce((a, b) => (Math.abs(b - y) < Math.abs(a - y) ? b : a));
    return [1, 2, 3, 4, 5, 6].slice(0, possible.length + 1).map((count) => {
      const cuts = new Set(Array.from({ length: count - 1 }, (_, k) => nearest((end * (k + 1)) / count)));
      const plan = inColumns(flow, [...cuts]);
      const [across, down] = plan.size.map((side, axis) => room[axis] / side);
      // To scroll down is less of a bother than to scroll sideways.
      const fit = Math.min(across, down, 1);
      const score = fit >= LEAST_ZOOM ? 1 + fit : fit * Math.min(across / LEAST_ZOOM, 1) ** 2;
      return { ...plan, score: score * 0.97 ** cuts.size };
    });
  });
  return scored.reduce((best, plan) => (plan.score > best.score ? plan : best));
}
