/* Charts of counts over time. */
import {colour} from "./colours.js";
import {drawing, h} from "./dom.js";

const MINUTE = 60000, HOUR = 60 * MINUTE, DAY = 24 * HOUR;
const STEPS_MS = [1000, 5000, 15000, 30000, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 12 * HOUR, DAY, 2 * DAY,
                  7 * DAY, 14 * DAY, 30 * DAY, 91 * DAY, 365 * DAY];
const PIXELS_PER_TICK = 100;
const MARGIN = 0.15;
const LEGEND_MAX = 8;

const utc = (ms, start, end) => new Date(ms).toISOString().slice(start, end).replace("T", " ");

/* A span of time with a little of what came before and after, as a query. With no end, it runs to now. */
export function periodAround(first, last) {
  const start = Date.parse(first), end = last ? Date.parse(last) : Date.now();
  const margin = Math.max(1000, (end - start) * MARGIN);

  return {from: new Date(start - margin).toISOString(), to: last && new Date(end + margin).toISOString()};
}

function timeAxis(canvas, min, max) {
  const room = Math.max(2, canvas.parentNode.clientWidth / PIXELS_PER_TICK);
  const step = STEPS_MS.find(candidate => (max - min) / candidate <= room) || STEPS_MS[STEPS_MS.length - 1];
  const [start, end] = step < MINUTE ? [11, 19] : step < 12 * HOUR ? [11, 16] : step < DAY ? [5, 16] : [0, 10];

  return {
    type: "linear", min, max,
    grid: {display: false, borderColor: colour("line")},
    title: {display: true, text: "UTC", color: colour("quiet"), align: "end", padding: 0},
    ticks: {color: colour("quiet"), maxRotation: 0, callback: value => utc(value, start, end)},
    afterBuildTicks(axis) {
      axis.ticks = [];
      for (let value = Math.ceil(min / step) * step; value <= max; value += step)
        axis.ticks.push({value});
    },
  };
}

function draw({plan: {xs, series, ceiling}, firstChild: canvas}) {
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;

  const chart = Chart.getChart(canvas) || new Chart(canvas, {type: "line"});

  chart.data.datasets = series.map(({label, data, shade}, i) => ({
    label, data, stepped: true, fill: i === 0 ? "origin" : "-1", pointRadius: 0, borderWidth: 0,
    backgroundColor: `${colour(shade)}d0`,
  }));
  chart.options = {
    animation: false, maintainAspectRatio: false, interaction: {mode: "index", intersect: false},
    scales: {
      x: timeAxis(canvas, xs[0], xs[xs.length - 1]),
      y: {stacked: true, min: 0, max: ceiling, grid: {color: colour("line"), drawBorder: false},
          ticks: {color: colour("quiet"), precision: 0, maxTicksLimit: 6}},
    },
    plugins: {
      legend: {position: "bottom", onClick: null,
               labels: {color: colour("text"), boxWidth: 12, filter: item => series.length - item.datasetIndex <= LEGEND_MAX}},
      tooltip: {filter: item => series.length === 1 || item.parsed.y > 0,
                callbacks: {title: ([item]) => item && `${utc(item.parsed.x, 0, 19)} UTC`}},
    },
  };
  chart.update();
  chart.resize();
}

/* Each of `series` is {label, shade, values}, with a value for each of `times` that lasts until the next. Null is a gap. */
export function stepChart(description, times, series, ceiling) {
  const xs = times.map(Date.parse);
  const points = values => values.flatMap((y, i) => [{x: xs[i], y}, ...values[i + 1] === null ? [{x: xs[i + 1], y}] : []]);

  return drawing(h("div.chart", h("canvas", {role: "img", "aria-label": description})), draw,
                 {xs, ceiling, series: series.map(each => ({...each, data: points(each.values)}))});
}

export function dropOldCharts() {
  for (const chart of Object.values(Chart.instances))
    if (!chart.canvas.isConnected)
      chart.destroy();
}
