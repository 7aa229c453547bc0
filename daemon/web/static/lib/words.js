// Phrases and times in the reader's language.

const UNITS = [["hour", 3600], ["minute", 60]];
const DAY_MS = 86_400_000;
const RELATIVE_DAYS = 7;

export class Words {
  #table;
  #timeZone;
  #calendar;
  #relative;

  constructor(language, table, timeZone) {
    this.language = language;
    this.#table = table;
    try {
      this.#timeZone = new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone;
    } catch {
      // The daemon knows a zone that this browser does not; the device's own will do.
    }
    this.#calendar = new Intl.DateTimeFormat("en-US", { timeZone: this.#timeZone });
    this.#relative = new Intl.RelativeTimeFormat(language, { numeric: "auto", style: "short" });
  }

  inDevicesZone = () => new Words(this.language, this.#table);

  has = (key) => Object.hasOwn(this.#table, key);

  /** Returns the phrase with its values filled in. `count` chooses among plural forms. */
  say = (key, values = {}) => {
    let phrase = this.#table[key];
    if (typeof phrase === "object") {
      phrase = phrase[new Intl.PluralRules(this.language).select(values.count)] ?? phrase.other;
    }
    return phrase.replace(/\{(\w+)\}/g, (_, name) => values[name].toLocaleString(this.language));
  };

  // The daemon's own account of a refusal is in English.
  failure = (error) => this.say(error.status === 0 ? "offline" : "failed");

  date = (moment, options = { dateStyle: "medium" }) =>
    new Date(moment).toLocaleString(this.language, { ...options, timeZone: this.#timeZone });

  /** "now", "5 min. ago", "yesterday"; after a week, the date. Days are those of the calendar. */
  ago = (moment) => {
    const seconds = (Date.now() - new Date(moment)) / 1000;
    // Just after midnight, "5 min. ago" says more than "yesterday".
    const days = seconds < 3600 ? 0 : this.#dayOf(Date.now()) - this.#dayOf(moment);
    if (days > RELATIVE_DAYS) return this.date(moment);
    if (days > 0) return this.#relative.format(-days, "day");
    const [unit, length] = UNITS.find(([, length]) => seconds >= length) ?? ["second", Infinity];
    return this.#relative.format(-Math.trunc(seconds / length), unit);
  };

  #dayOf(moment) {
    const parts = this.#calendar.formatToParts(new Date(moment));
    const { year, month, day } = Object.fromEntries(parts.map(({ type, value }) => [type, value]));
    return Date.UTC(year, month - 1, day) / DAY_MS;
  }
}
