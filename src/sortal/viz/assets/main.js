// Ties the controls to the state, and the state to the map and the panel.

const byId = (id) => document.getElementById(id);
const map = new ItemMap(document.querySelector("canvas"), {
  onHover: showTip,
  onPick: (row) => {
    byId("search").value = "";
    search("");
    state.tab = "clusters";
    select(row === null ? null : clusterOf(row).column);
    const card = document.querySelector(".open");
    if (card) byId("view").scrollTop = card.offsetTop;
  },
});
const tabs = {
  clusters: ["Clusters", clustersView],
  outliers: [`Outliers (${number(data.outliers.length)})`, outliersView],
  ...(data.truth && { truth: ["Known classes", truthView] }),
  about: ["About", aboutView],
};

function showTip(row) {
  const tip = byId("tip");
  tip.hidden = row === null;
  if (row === null) return;
  tip.replaceChildren(tipContent(row));
  const beside = (at, size, room) => Math.max(4, at + size + 18 < room ? at + 14 : at - size - 14);
  const [x, y] = map.place(row);
  tip.style.left = `${beside(x, tip.offsetWidth, map.width)}px`;
  tip.style.top = `${beside(y, tip.offsetHeight, map.height)}px`;
}

function select(column) {
  const hadFocus = document.activeElement.matches("button.name");
  state.selected = column;
  render();
  if (hadFocus) document.querySelector(".open .name")?.focus({ preventScroll: true });
}

function start(change) {
  change();
  state.selected = null;
  search(byId("search").value);
  render();
  byId("view").scrollTop = 0;
}

function render() {
  const skipped = data.skipped.length ? ` · ${count(data.skipped.length, "file")} skipped` : "";
  const sample = itemCount < totalCount ? ` · showing a sample of ${number(itemCount)}` : "";
  const level = state.level === data.home ? "" : ` (fitted: ${data.levels[data.home].ids.length})`;
  byId("summary").textContent =
    `${count(totalCount, "item")} in ${count(clusters.length, "cluster")}${level}` +
    ` · ${count(data.outlierCount, "outlier")}${skipped}${sample}`;
  byId("level").value = state.level;
  byId("level").ariaValueText = count(clusters.length, "cluster");
  byId("coarser").disabled = state.level === 0;
  byId("finer").disabled = state.level === data.levels.length - 1;
  for (const tab of byId("tabs").children) tab.ariaSelected = !state.matches && tab.name === state.tab;
  const view = state.matches ? searchView : tabs[state.tab][1];
  byId("view").replaceChildren(...view().filter(Boolean));
  const lit = state.matches ?? (state.tab === "outliers" ? data.outliers : null);
  map.show(clusters[state.selected]?.rows ?? lit);
}

for (const [name, [title]] of Object.entries(tabs)) {
  const onclick = () => start(() => ([state.tab, byId("search").value] = [name, ""]));
  byId("tabs").append(h("button", { name, role: "tab", onclick }, title));
}
byId("level").max = data.levels.length - 1;
byId("level").oninput = ({ target }) => start(() => setLevel(target.valueAsNumber));
byId("coarser").onclick = () => start(() => setLevel(state.level - 1));
byId("finer").onclick = () => start(() => setLevel(state.level + 1));
byId("search").oninput = () => start(() => {});
byId("zoom-in").onclick = () => map.zoom(1.6);
byId("zoom-out").onclick = () => map.zoom(1 / 1.6);
byId("zoom-reset").onclick = () => map.fit();
byId("download-labels").onclick = downloadLabels;
byId("download-labels").hidden = itemCount < totalCount;
byId("download-names").onclick = downloadNames;
addEventListener("beforeunload", (event) => state.unsaved && event.preventDefault());
start(() => setLevel(data.home));
