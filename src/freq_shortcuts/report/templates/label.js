const SKIP = -1;  // an answer; any other is the number of a class
const answers = new Map(JSON.parse(localStorage.getItem(task.store) || "[]"));  // by path
const classButtons = [...document.querySelectorAll("#classes button")];
const element = (id) => document.getElementById(id);
let place = Math.max(task.images.findIndex((image) => !answers.has(image.path)), 0);

function show() {
  const image = task.images[place];
  const given = task.images.map((each) => answers.get(each.path));
  const skipped = given.filter((answer) => answer === SKIP).length;
  const labelled = given.filter((answer) => answer >= 0).length;
  const isDone = labelled + skipped === task.images.length;
  element("picture").src = image.uri;
  element("progress").textContent =
    `This is image ${place + 1} of ${task.images.length}. ` +
    `You have labelled ${labelled} and skipped ${skipped}.` +
    (isDone ? " That is all of them, so save the list." : "");
  classButtons.forEach((button, label) => button.setAttribute("aria-pressed", given[place] === label));
  element("skip").setAttribute("aria-pressed", given[place] === SKIP);
  element("back").disabled = place === 0;
  element("next").disabled = place === task.images.length - 1;
}

function move(step) {
  place = Math.min(Math.max(place + step, 0), task.images.length - 1);
  show();
}

function answer(label) {
  answers.set(task.images[place].path, label);
  localStorage.setItem(task.store, JSON.stringify([...answers]));
  move(1);
}

// A leading apostrophe keeps a spreadsheet from running the text as a formula.
function csvCell(text) {
  const inert = /^[=+\-@]/.test(text) ? `'${text}` : text;
  return `"${inert.replaceAll('"', '""')}"`;
}

function withAnswer(row) {
  const [path, label, skipped] = ["path", "label", "skipped"].map((name) => task.columns.indexOf(name));
  const given = answers.get(row[path]);
  const cells = [...row];
  if (given !== undefined && cells[label] === "") {
    cells[label] = given === SKIP ? "" : task.classes[given];
    cells[skipped] = given === SKIP ? "yes" : "";
  }
  return cells;
}

function save() {
  const lines = [task.columns, ...task.rows.map(withAnswer)].map((row) => row.map(csvCell).join(","));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff" + lines.join("\n") + "\n"], { type: "text/csv" }));
  link.download = "labels.csv";
  link.click();
}

classButtons.forEach((button, label) => button.addEventListener("click", () => answer(label)));
element("skip").addEventListener("click", () => answer(SKIP));
element("back").addEventListener("click", () => move(-1));
element("next").addEventListener("click", () => move(1));
element("save").addEventListener("click", save);
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  const label = "1234567890".indexOf(event.key);
  if (label >= 0 && label < task.classes.length) answer(label);
  else if (event.key.toLowerCase() === "s") answer(SKIP);
  else if (event.key === "ArrowLeft") move(-1);
  else if (event.key === "ArrowRight") move(1);
});
show();
