// Starts the tree and the tables. It follows explorer.js and tables.js in the page's one script.

async function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// In a search, case, spaces and underscores do not matter.
function plain(text) {
  return text.toLowerCase().replace(/[_\s]+/g, " ").trim();
}

function make(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

(async () => {
  const data = document.getElementById("tree-data");
  const nodes = data ? startExplorer(await unpack(data.textContent)) : new Map();
  for (const box of document.querySelectorAll(".table")) startTable(box, nodes);
})();
