// A phone shows no tooltips, so a bar's title is repeated under the chart.
const readout = document.getElementById("readout");
for (const kind of ["pointerover", "click"]) {
  document.querySelector(".chart")?.addEventListener(kind, ({ target }) => {
    if (target.title) readout.textContent = target.title;
  });
}
