// What is left of an error's message once its ids and names are taken out. Errors of one kind have one remedy.
// The page's script imports this file too, so it uses nothing of Node's.

const HOLE = '#'
const MAX_READ = 500

const anyOf = (words: string): string => `(?:${words.trim().split(/\s+/).join('|')})`

/** Words that tell what went wrong. They stay, even where they are written as a name would be. */
const FAILURE = new RegExp(
  `^${anyOf(`
    abort.* accept.* access.* allowed bad blocked bounced? broken busy cancel.* cannot closed conflict.* content corrupt.*
    deadlock.* declined denied disabled duplicate empty entity error exceed.* exception exhausted exists? expired fail.*
    fatal forbidden found full gateway gone illegal implemented insufficient internal invalid large limit.* locked
    malformed many method mismatch missing no not null out overflow overloaded payload payment permission precondition
    quota rate refused rejected request.* required reset revoked server service suspended throttl.* time timed timeout too
    unauth.* unavailable undefined unexpected unknown unprocessable unreachable unsupported violat.*`)}$`,
  'i',
)

/** Those who have a name, as people and companies do. */
const PARTIES = `
  account author buyer client company contact customer employee guest member merchant org organi[sz]ation owner partner
  patient payee payer person player recipient seller sender shop student subscriber supplier team tenant user username
  vendor workspace`
const THINGS = `${PARTIES}
  branch bucket campaign cart channel coupon course device document domain event file folder group host inbox invoice item
  job key mailbox order product project queue record repo repository room site store subscription tag template ticket topic`
/** What a message calls the thing that it then names. */
const THING = anyOf(THINGS)
/** A word that follows such a noun without being a name, as in "user password". */
const PROPERTY = new RegExp(
  `^${anyOf(`
    ${THING}s? address agent api avatar balance cache card column config consent credentials? data database
    details directory email exports? id imports? index input list login lookup name password phone plan policy preferences
    profile role schema scope secret session settings? sign-?(?:in|up) status sync table token type updates? uploads?
    \\w{3,}(?:tions?|ments?) \\w{4,}(?:ed|ing)`)}$`,
  'i',
)
const NAME = String.raw`[\p{L}\p{M}#][\p{L}\p{M}#'’&.,_-]*`
const VERB = anyOf(`not does did doesn't is isn't was has had already cannot can't could exceeded lacks must needs`)
/** What may stand between a noun and the name. */
const CALLED = String.raw`(?::| named| called| with (?:the )?(?:name|username|login|handle|slug))?`
/** What is done to a party, and not to a part of one, as in "could not notify user ann". */
const DONE_TO = anyOf('for to from by authenticate bill charge email find invite notify pay reach refund')
const ONE_WORD = String.raw`[\p{L}\p{M}#](?:[\p{L}\p{M}#'’._-]*[\p{L}\p{M}#])?`

/** The places where a name stands even if it is in lower case. */
const NAMED = [
  new RegExp(
    String.raw`(?<=\b${THING}${CALLED} )(?!(?:named|called|with|${VERB})\b)${NAME}(?: (?!${VERB}\b)(?:${NAME}|&)){0,4}?(?= ${VERB}\b)`,
    'giu',
  ),
  new RegExp(
    String.raw`(?<=\b(?:unknown|such|no|for|find|missing|invalid) ${THING}${CALLED} )(?!(?:named|called|with)\b)${NAME}(?: ${NAME}){0,2}$`,
    'giu',
  ),
  new RegExp(String.raw`(?<=\b(?:not found|does not exist|already exists): )${NAME}(?: ${NAME}){0,2}$`, 'giu'),
  new RegExp(
    String.raw`(?<=\b${DONE_TO} ${anyOf(PARTIES)} )${ONE_WORD}(?=[:,;)]|\.?$| \(| (?:in|on|at|after|because|failed)\b)`,
    'giu',
  ),
  new RegExp(
    String.raw`(?<=^${anyOf(PARTIES)} )${ONE_WORD}(?=: | (?:unknown|unsubscribed|banned|deactivated)\b)`,
    'giu',
  ),
]
/** Marks that set a name off from the noun before it. */
const SET_OFF = new RegExp(String.raw`(?<=\b${THING}(?: [<[]|=))[^\s<>[\]=]+(?:[^<>[\]=]{0,60}(?=[>\]]))?`, 'gi')
const GRAMMAR = new RegExp(`^${anyOf('a an and at by for from in of on or that the to with')}$`)

const QUOTED = /(?<![\p{L}\p{N}])(["'`])(.{0,200}?)\1(?![\p{L}\p{N}])|[“‘«](.{0,200}?)[”’»]/gu
const ADDRESS =
  /\b[a-z][a-z\d+]{1,15}:\/\/[^\s'"]*[^\s:,;.)'"]|[^\s<(]{1,64}@[\w.-]+|(?<![^\s(='"])\.{0,2}\/[^\s'"]*[^\s:,;.)'"]/giu
const WORD = /[\p{L}\p{N}](?:[\p{L}\p{M}\p{N}_'’+.-]*[\p{L}\p{M}\p{N}])?/gu

const BEFORE_CODE =
  /(?:status|(?<!(?:zip|postal|promo|coupon|discount|country) )code|errno|error|sqlstate|signal|exit(?:ed)?|http(?:\/[\d.]+)?|smtp)\W{0,4}$/i
const BEFORE_STATUS = new RegExp(
  String.raw`(?:^|[:>([=-]|\b${anyOf('a an answer.* api endpoint failed gave got received repl.* respon.* return.* said says sent server unexpected upstream was webhook with').replaceAll('.*', '\\w*')}) ?$`,
  'i',
)
const BEFORE_ID = new RegExp(String.raw`\b(?:id|found|exists?|number|line|row|${THING})\W{0,3}$`, 'i')
/** A well-known status is one even where an id could stand, as in "failed to fetch user: 503" or "GET /orders 503". */
const WELL_KNOWN_STATUS = /^(?:40[0-589]|41[03]|42[29]|50[0234])$/
const BEFORE_WELL_KNOWN = new RegExp(String.raw`(?:\b${THING}(?:: | \()|\b(?:GET|POST|PUT|PATCH|DELETE|HEAD) # )$`, 'i')
/** A first word may name a service, as in "Slack 503: try again". In a bare "Chunk 503", the number is an id. */
const SERVICE = new RegExp(String.raw`^(?!(?:${THING}|id|number|line|row) )\p{L}+ $`, 'iu')
const UNIT = /^ ?(?:ms|s|sec\w*|milli\w*|bytes?|rows?|items?|records?|results?|characters?)\b/i

/** Whether a word with digits is a status or an error's code. Any other is an id, a count or a time. */
function isCode(word: string, before: string, after: string): boolean {
  const isPortOrPart = /[\d#][:-]$/.test(before)
  if (isPortOrPart || UNIT.test(after)) return false
  if (BEFORE_CODE.test(before)) return /^(?:[A-Z]{1,4}-?)?\d[\dA-Z.]{0,4}$/.test(word)
  if (WELL_KNOWN_STATUS.test(word)) {
    if (BEFORE_WELL_KNOWN.test(before) && /^(?:$|[:).,]| \(| [A-Z])/.test(after)) return true
    if (SERVICE.test(before) && /^(?::| \(| [A-Z])/.test(after)) return true
  }
  if (!/^(?:30[1-8]|4[0-5]\d|5[0-5]\d)$/.test(word) || BEFORE_ID.test(before)) return false
  return BEFORE_STATUS.test(before) || (/^ \(?[A-Z]/.test(after) && tellsFailure(after.split(' ', 4).join(' ')))
}

function tellsFailure(text: string): boolean {
  const words = text.split(/[^\p{L}]+|(?<=\p{Ll})(?=\p{Lu})/u)
  return /^(?:E[A-Z]{4,}|SIG[A-Z]+|[A-Z]+(?:_[A-Z]+)+)$/.test(text) || words.some((word) => FAILURE.test(word))
}

function withoutName(name: string): string {
  return name
    .split(' ')
    .some((word) => PROPERTY.test(word) || GRAMMAR.test(word) || (word === word.toLowerCase() && FAILURE.test(word)))
    ? name
    : HOLE
}

/** Messages that differ only in ids, counts, addresses and names give the same text. Statuses and codes stay in it. */
export function errorKind(message: string): string {
  const text = message
    .slice(0, MAX_READ)
    .replace(/\s+/g, ' ')
    .replace(SET_OFF, (name) => (name === name.toLowerCase() && tellsFailure(name) ? name : HOLE))
    .replace(ADDRESS, HOLE)
    .replace(QUOTED, (all, _quote, plain?: string, curly?: string) => {
      const inside = plain ?? curly!
      return tellsFailure(inside) || /^(?:status|code|statusCode|[45]\d\d)$/.test(inside) ? all : HOLE
    })
  const words = text.replace(WORD, (word, at: number) => {
    if (/\p{N}/u.test(word))
      return isCode(word, text.slice(Math.max(0, at - 30), at), text.slice(at + word.length)) ? word : HOLE
    if (tellsFailure(word)) return word
    const isHost = /\p{L}\.\p{L}{2}/u.test(word)
    const isRandom = /^[a-f-]{8,}$|_.*[A-Z]/.test(word)
    return isHost || isRandom || (at > 0 && /\p{Lu}|^\p{Lo}+$/u.test(word) && /[a-z]/i.test(text.slice(0, at)))
      ? HOLE
      : word
  })
  return NAMED.reduce((rest, place) => rest.replace(place, withoutName), words).replace(
    /#(?:(?:[ ,.&:/-]|\b(?:van|von|der|de|del|da|la|bin|al)\b){0,8}#)*\.?/g,
    HOLE,
  )
}

/** The kind of a failure that is known only as `<name>: <message>`, which may go on with its cause in the same form. */
export function failureKind(line: string): string {
  return line
    .split('; caused by ')
    .flatMap((error) => error.split(/: ([^]*)/, 2))
    .map(errorKind)
    .join(': ')
}
