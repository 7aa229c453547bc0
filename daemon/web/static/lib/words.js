// Phrases and times in the reader's language.

const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];
const RELATIVE_UP_TO = 7 * 86400;

export class Words {
  #table;
  #timeZone;

  constructor(language, table, timeZone) {
    this.language = language;
    this.#table = table;
    try {
      this.#timeZone = new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone;
    } catch {
      // The daemon knows a zone that this browser does not; the device's own will do.
    }
  }

  has = (key) => Object.hasOwn(this.#table, key);

  /** Returns the phrase with its values filled in. `count` chooses among plural forms. */
  say = (key, values = {}) => {
    let phrase = this.#table[key];
    if (typeof phrase === "object") {
      phrase = phrase[new Intl.PluralRules(this.language).select(values.count)] ?? phrase.other;
    }
    return phrase.replace(/\{(\w+)\}/g, (_, name) => values[name].toLocaleString(this.language));
  };

  failure = (error) =>
    error.status === 0 ? this.say("offline") : this.say("failed", { cause: error.message });

  date = (moment, options = { dateStyle: "medium" }) =>
    new Date(moment).toLocaleString(this.language, { ...options, timeZone: this.#timeZone });

  /** "now", "5 min. ago", "yesterday"; after a week, the date. */
  ago = (moment) => {
    const seconds = (Date.now() - new Date(moment)) / 1000;
    if (seconds > RELATIVE_UP_TO) return this.date(moment);
    const [unit, length] = UNITS.find(([, length]) => seconds >= length) ?? ["second", Infinity];
    const format = new Intl.RelativeTimeFormat(this.language, { numeric: "auto", style: "short" });
    return format.format(-Math.trunc(seconds / length), unit);
  };
}
