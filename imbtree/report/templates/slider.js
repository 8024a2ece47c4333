"use strict";
// Every figure comes ready written, so the page cannot round or count otherwise than the library.
const learners = JSON.parse(document.getElementById("steps").textContent);
const choice = document.getElementById("learner");
const range = document.getElementById("step");
let share = learners[choice.selectedIndex].start;

function show() {
  const step = learners[choice.selectedIndex].steps[range.valueAsNumber];
  for (const field of document.querySelectorAll("[data-figure]")) {
    field.textContent = step.text[field.dataset.figure];
  }
  document.getElementById("bar").style.width = `${100 * step.recall}%`;
  range.setAttribute("aria-valuetext", `${step.text.share} of cases flagged`);
}

// Another learner flags as nearly the same share as it can, so that the two can be compared.
function choose() {
  const gaps = learners[choice.selectedIndex].steps.map((step) => Math.abs(step.share - share));
  range.max = gaps.length - 1;
  range.value = gaps.indexOf(Math.min(...gaps));
  show();
}

choice.addEventListener("change", choose);
range.addEventListener("input", () => {
  share = learners[choice.selectedIndex].steps[range.valueAsNumber].share;
  show();
});
choose();
document.getElementById("slider").hidden = false;
