// The panel beside the map. Users' text enters the page only as text nodes.

const PAGE_SIZE = 48; // items added to a list at a time
const MAX_CONFUSION = 100; // rows and columns

function h(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

const number = (value) => value.toLocaleString("en");
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const tint = (cluster) => ({ style: `--colour: ${cluster.colour}` });
const badge = (cluster) => [h("span.dot", tint(cluster)), nameOf(cluster)];

function picture(row) {
  const content = data.pictures?.[row];
  if (!content) return null;
  const src = `data:image/webp;base64,${content}`;
  return h("img.picture", { src, alt: data.ids[row], title: data.ids[row] });
}

function caption(row) {
  const cells = data.captions?.[row].split("\x1f") ?? [];
  const parts = cells.map((cell, place) => {
    const field = data.fields[place];
    if (field === null) return cell && h("div", { dir: "auto" }, cell);
    return cell && h("span.field", {}, h("span.soft", {}, field), `\u00a0${cell} `);
  });
  return data.captions && h("div.text", {}, parts.some(Boolean) ? parts : h("i.soft", {}, "empty"));
}

function idOf(row) {
  return /^\d+$/.test(data.ids[row]) ? `#${data.ids[row]}` : data.ids[row];
}

function label(row) {
  return h("span.id", { title: data.ids[row] }, data.pictures ? idOf(row).split("/").pop() : idOf(row));
}

function tipContent(row) {
  const facts = [idOf(row)];
  if (state.level === data.home) facts.push(`${data.confidence[row]}% sure`);
  if (outlierRows.has(row)) facts.push("outlier");
  if (data.truth?.[row] >= 0) facts.push(`known as ${data.classes[data.truth[row]]}`);
  const title = h("b", {}, badge(clusterOf(row)));
  return h("div", {}, title, picture(row), caption(row), h("p.facts", {}, facts.join(" · ")));
}

// `remark` gives what to say under an item. Without it, only the items themselves are shown.
function itemList(rows, remark) {
  const list = h(data.pictures ? (remark ? "ul.items.gallery" : "ul.items.gallery.strip") : "ul.items");
  const more = h("button.more", { onclick: extend }, "Show more");
  function extend() {
    for (const row of rows.slice(list.children.length, list.children.length + PAGE_SIZE)) {
      const facts = remark && h("p.facts", {}, [label(row), " ", remark(row)].flat());
      const events = { onmouseenter: () => map.mark(row), onmouseleave: () => map.mark(null) };
      list.append(h("li", events, picture(row), (remark || !data.pictures) && caption(row), facts));
    }
    more.hidden = list.children.length === rows.length;
  }
  extend();
  return h("div", {}, list, more);
}

function clusterCard(cluster) {
  const isOpen = state.selected === cluster.column;
  const { size } = cluster;
  const largest = Math.max(...clusters.map((one) => one.size));
  const facts = `${count(size, "item")} · ${percent(size / totalCount)}`;
  const name = h("button.name", { ariaExpanded: isOpen }, nameOf(cluster));
  const rename = h("button.rename", { onclick: () => startRenaming(cluster, name) }, "Rename");
  const onclick = (event) => {
    const isElsewhere = event.composedPath().some((node) => node.matches?.(".rename, input, .details"));
    if (!isElsewhere) select(isOpen ? null : cluster.column);
  };
  const glimpse = cluster.typical.slice(0, data.pictures ? 8 : data.fields[0] === null ? 2 : 0);
  return h(
    `article.card.cluster${isOpen ? ".open" : ""}`,
    { ...tint(cluster), onclick },
    h("div.title", {}, h("span.dot"), name, rename),
    h("p.facts", {}, `${facts} · stability ${cluster.stability.toFixed(2)} · id ${cluster.id}`),
    h("div.bar", { style: `width: ${Math.max(1, (100 * size) / largest)}%` }),
    isOpen ? clusterDetails(cluster) : glimpse.length ? itemList(glimpse) : traitList(cluster, 3),
  );
}

function traitList({ traits }, limit) {
  const items = traits.slice(0, limit).map(([label, detail, inside, outside]) => {
    const shares = h("span.soft", {}, `${inside}% here, ${outside}% elsewhere`);
    return h("li", {}, `${label} ${detail} `, shares);
  });
  return h("ul.traits", {}, items);
}

function clusterDetails(cluster) {
  const { traits, typical, borderline, rivals, rows } = cluster;
  const rival = (row) => ["close to ", ...badge(clusterOfLeaf(rivals[borderline.indexOf(row)]))];
  const section = (title, isShown, content) => isShown ? [h("h3", {}, title), content] : [];
  const all = h("button.more", {}, `List ${itemCount < totalCount ? "a sample of" : "all"} ${count(rows.length, "item")}`);
  all.onclick = () => all.replaceWith(h("h3", {}, "All"), itemList(rows, () => ""));
  return h(
    "div.details",
    {},
    section("What sets it apart", traits.length, traitList(cluster)),
    section("Typical", typical.length, itemList(typical, () => "")),
    section("Borderline", borderline.length, itemList(borderline, rival)),
    all,
  );
}

function startRenaming(cluster, title) {
  const input = h("input.name", { value: nameOf(cluster), ariaLabel: "The cluster's name" });
  input.onkeydown = ({ key, isComposing }) => {
    if (key === "Escape") input.value = nameOf(cluster);
    if ((key === "Enter" || key === "Escape") && !isComposing) input.blur();
  };
  input.onblur = () => {
    if (input.value !== nameOf(cluster)) {
      state.renamed.set(cluster.branch, input.value.trim());
      state.unsaved = true;
    }
    title.textContent = nameOf(cluster);
    input.replaceWith(title);
    map.redraw(false);
  };
  title.replaceWith(input);
  input.focus();
  input.select();
}

function clustersView() {
  return clusters.toSorted((a, b) => b.size - a.size).map(clusterCard);
}

function searchView() {
  const { matches, named } = state;
  const found = `${count(named.length, "cluster")} and ${count(matches.length, "item")} match.`;
  const items = matches.length > 0 && h("div.card", {}, itemList(matches, (row) => badge(clusterOf(row))));
  return [h("p.note", {}, found), ...named.map(clusterCard), items];
}

function outliersView() {
  const card = (rows) => {
    return rows.length > 0 && h("div.card", {}, itemList(rows, (row) => badge(clusterOf(row))));
  };
  const note = data.outliers.length
    ? "Items unlike the rest, the most unusual first, each with its nearest cluster."
    : "No item lies far from all the others.";
  const runnersUp = h("p.note", {}, "The most unusual of the items that are not outliers:");
  return [h("p.note", {}, note), card(data.outliers), runnersUp, card(data.unusual)];
}

function truthView() {
  const { scores, classOrder } = data.levels[state.level];
  const classes = classOrder.slice(0, MAX_CONFUSION);
  const figures = Object.entries(scores).map(([name, value]) => {
    const figure = name === "accuracy" ? percent(value) : value.toFixed(2);
    return h("p", {}, h("b", {}, figure), h("span.facts", {}, name));
  });
  const rows = clusters.slice(0, MAX_CONFUSION).map((cluster) => {
    const counts = data.classes.map(() => 0);
    for (const row of cluster.rows) if (data.truth[row] >= 0) counts[data.truth[row]]++;
    const cells = classes.map((code) => {
      if (!counts[code]) return h("td");
      const style = `background: rgb(59 125 216 / ${0.06 + (0.64 * counts[code]) / cluster.rows.length})`;
      return h("td", { style, title: `${nameOf(cluster)} / ${data.classes[code]}` }, counts[code]);
    });
    return h("tr", {}, h("th", { scope: "row" }, badge(cluster)), cells);
  });
  const heading = h("tr", {}, h("td"), classes.map((code) => h("th", {}, data.classes[code])));
  const isCut = Math.max(clusters.length, data.classes.length) > MAX_CONFUSION;
  return [
    h("div.card.scores", {}, figures),
    h("p.note", {}, "Items by cluster and known class.", isCut && ` The first ${MAX_CONFUSION} of each.`),
    h("div.card.sheet", {}, h("table.confusion", {}, h("thead", {}, heading), h("tbody", {}, rows))),
  ];
}

function aboutView() {
  const pairs = (rows) => {
    const lines = rows.map(([key, value]) => h("tr", {}, h("th", {}, key), h("td", {}, value)));
    return h("div.card", {}, h("table.pairs", {}, lines));
  };
  return [
    h("h3", {}, "How the items were read"),
    pairs(data.about),
    data.skipped.length > 0 && [h("h3", {}, "Skipped files"), pairs(data.skipped.slice(0, 1000))],
    h("h3", {}, "How to read this page"),
    pairs([
      ["map", "Similar items lie close, and each fitted cluster is drawn together. Gaps and areas mean little."],
      ["names", "Made from what is common in a cluster and rare outside it. Yours last until the page closes."],
      ["stability", "From 0 to 1: how well a cluster survives noise. Under 0.6, it could as well be cut another way."],
      ["new items", "Download the names, then run: sortal predict model.sortal NEW -o labels.csv --names names.csv"],
    ]),
  ].flat();
}
