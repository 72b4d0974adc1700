// The findings, what the reader has chosen, and the files that can be downloaded.

const packed = document.getElementById("data").textContent;
const data = await new Response(
  new Blob([decodeBase64(packed)]).stream().pipeThrough(new DecompressionStream("deflate")),
).json();

const itemCount = data.ids.length;
const totalCount = data.sizes.reduce((sum, size) => sum + size); // more, if a sample is shown
const outlierRows = new Set(data.outliers);
const state = {
  level: data.home,
  selected: null, // a place in `clusters`
  tab: "clusters",
  query: "",
  matches: null, // the rows that the search finds
  renamed: new Map(), // by branch, so that a name holds at every level where its cluster stands
  unsaved: false,
};
let clusters = [];

function decodeBase64(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

function setLevel(place) {
  const level = data.levels[place];
  Object.assign(state, { level: place, selected: null });
  clusters = level.ids.map((id, column) => ({
    ...data.branches[level.branches[column]],
    id,
    column,
    branch: level.branches[column],
    colour: level.colours[column],
    stability: level.stability[column],
    rows: [],
    size: 0,
    fittedSize: 0,
  }));
  for (let row = 0; row < itemCount; row++) clusterOf(row).rows.push(row);
  data.sizes.forEach((size, leaf) => size && (clusterOfLeaf(leaf).size += size));
  data.fittedSizes.forEach((size, leaf) => size && (clusterOfLeaf(leaf).fittedSize += size));
}

function clusterOfLeaf(leaf) {
  return clusters[data.levels[state.level].columns[leaf]];
}

function clusterOf(row) {
  return clusterOfLeaf(data.leaves[row]);
}

function nameOf(cluster) {
  return state.renamed.get(cluster.branch) || cluster.name || `Cluster ${cluster.id}`;
}

let haystack;

function search(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const holds = (text) => words.every((word) => text.includes(word));
  Object.assign(state, { query, matches: null, named: [] });
  if (!words.length) return;
  haystack ??= data.ids.map((id, row) => `${id} ${data.captions?.[row] ?? ""}`.toLowerCase());
  state.matches = [];
  haystack.forEach((text, row) => holds(text) && state.matches.push(row));
  state.named = clusters.filter((cluster) => holds(nameOf(cluster).toLowerCase()));
}

// As in the files that sortal writes, an apostrophe keeps a spreadsheet from running a text.
function csvCell(value) {
  let text = String(value);
  if (/^'*[=+\-@\t\r]/.test(text) && !/^-\d+$/.test(text)) text = `'${text}`;
  return /[",;\t\r\n]|^ /.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function download(name, rows) {
  const text = rows.map((row) => `${row.map(csvCell).join(",")}\n`).join("");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/csv;charset=utf-8" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function downloadLabels() {
  const rows = data.ids.map((id, row) => {
    const cluster = clusterOf(row);
    return [id, cluster.id, nameOf(cluster), outlierRows.has(row)];
  });
  download("named-labels.csv", [["id", "cluster", "name", "outlier"]].concat(rows));
}

function downloadNames() {
  const rows = clusters.map((one) => [clusters.length, one.id, one.fittedSize, nameOf(one)]);
  download("names.csv", [["level", "cluster", "size", "name"], ...rows]);
  state.unsaved = false;
}
