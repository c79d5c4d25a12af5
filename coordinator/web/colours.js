/* The page's colours, for what is not drawn by the style sheet. */

const SERIES = 6;

export const colour = name => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/* For each of the digests in `used`, the name of a colour. A kernel's place among the `published` decides it, so it stays
 * the same from page to page and through a rollout. Two share one only when there are too few to go round. */
export function colourKernels(published, used) {
  const taken = new Set(), names = {};

  [...published].reverse().forEach((digest, age) => {
    let series = age % SERIES;

    if (!used.includes(digest))
      return;
    while (taken.size < SERIES && taken.has(series))
      series = (series + 1) % SERIES;
    taken.add(series);
    names[digest] = `series-${series}`;
  });
  return names;
}
