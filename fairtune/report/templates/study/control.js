// Shows the figures and crosshairs of the limit that the slider is at. All are in the page already.
const slider = document.getElementById("limit");
const reset = document.getElementById("reset");

function show() {
  const { limit, on } = document.querySelector(`.steps[data-stop="${slider.value}"]`).dataset;
  for (const part of document.querySelectorAll("[data-stop]"))
    part.toggleAttribute("hidden", part.dataset.stop !== slider.value);
  for (const panel of document.querySelectorAll("[data-panel]"))
    panel.hidden = panel.dataset.panel !== on;
  slider.setAttribute("aria-valuetext", limit);
  reset.disabled = slider.value === slider.defaultValue;
}

function restore() {
  slider.value = slider.defaultValue;
  show();
}

slider.addEventListener("input", show);
reset.addEventListener("click", restore);
addEventListener("beforeprint", restore);
slider.parentElement.hidden = false;
show();
