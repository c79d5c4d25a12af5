/* Values as text, written as the command line writes them. */

export const UNKNOWN = "–";

const known = format => value => value === null || value === undefined ? UNKNOWN : format(value);
const twoDigits = number => String(Math.floor(number)).padStart(2, "0");

export const duration = known(seconds => {
  if (seconds < 60)
    return Number.isInteger(seconds) ? `${seconds}s` : `${seconds.toFixed(1)}s`;
  if (seconds < 3600)
    return `${Math.floor(seconds / 60)}m ${twoDigits(seconds % 60)}s`;
  if (seconds < 86400)
    return `${Math.floor(seconds / 3600)}h ${twoDigits(seconds / 60 % 60)}m`;
  return `${Math.floor(seconds / 86400)}d ${Math.floor(seconds / 3600 % 24)}h`;
});

export const number = known(value => value.toLocaleString("en-US", {maximumFractionDigits: value < 10 ? 2 : 1}));
export const percent = known(value => `${value}%`);
export const time = known(text => `${text.slice(0, 19).replace("T", " ")} UTC`);
export const minute = known(text => `${text.slice(0, 16).replace("T", " ")} UTC`);
export const day = known(text => `${text.slice(0, 10)} UTC`);
export const money = known(value => value.toLocaleString("en-US", {minimumFractionDigits: 2, maximumFractionDigits: 6}));
export const digest = known(text => text.slice(0, 12));
export const text = known(String);

export const size = known(bytes => {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);

  return `${number(bytes / 1024 ** power)} ${units[power]}`;
});
export const mib = known(count => size(count * 1024 ** 2));

export const secondsBetween = (start, end) => Math.round((Date.parse(end) - Date.parse(start)) / 1000);
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
export const sandboxes = count => counted(count, "sandbox", "sandboxes");
export const fullName = ({tenant, name}) => tenant ? `${tenant}@${name}` : name;
export const sentence = words => words.charAt(0).toUpperCase() + words.slice(1) + (words.endsWith(".") ? "" : ".");
