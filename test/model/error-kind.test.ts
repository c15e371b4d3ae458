import { expect, test } from 'vitest'
import type { ErrorInfo } from '../../src/model/errors.ts'
import { errorKind } from '../../src/model/error-kind.ts'
import { signatureOf } from '../../src/model/signature.ts'

const NAMES = [
  'Alice',
  'bob',
  'Élodie Dupont',
  `Pat O'Brien`,
  'acme-corp',
  'Jan van der Berg',
  'ACME Inc.',
  '山田',
  'Иван',
  '"Ann Lee"',
  'cus_9fK2',
  '404',
  'ann@example.org',
]

test.for([
  NAMES.map((name) => `Customer ${name} not found`),
  NAMES.map((name) => `User not found: ${name}`),
  NAMES.map((name) => `Unknown tenant ${name}`),
  NAMES.map((name) => `Account ${name} has no payment method`),
  NAMES.map((name) => `Customer <${name}> not found`),
  NAMES.map((name) => `Customer [${name}] not found`),
  ...[
    'user NAME not found',
    'mailbox NAME is full',
    'user named NAME does not exist',
    'no user with name NAME',
    'tenant NAME exceeded its quota',
    'user NAME: quota exceeded',
    'login failed for user NAME: wrong password',
    'could not notify customer NAME',
    'mail to recipient NAME failed',
    'no seat for member NAME in this plan',
  ].map((message) => ['alice', 'bob', 'élodie', 'acme-corp', 'Cyd'].map((name) => message.replace('NAME', name))),
  ['No plan for tenant=acme today', 'No plan for tenant=globex today'],
  ['Could not notify Alice Smith today', 'Could not notify Bob today'],
  ['Order 17 failed', 'Order 503 failed', 'Order 0b6f1c1e-9c1a-4c55-8a53-3b1f0f1d2e3a failed'],
  ['timed out after 500 ms', 'timed out after 503 ms', 'timed out after 30000 ms'],
  ['connect ECONNREFUSED 10.0.0.1:443', 'connect ECONNREFUSED 10.0.0.27:8080'],
  ['getaddrinfo ENOTFOUND one.example.org', 'getaddrinfo ENOTFOUND other.example.com'],
  [`ENOENT: no such file or directory, open '/tmp/a.txt'`, `ENOENT: no such file or directory, open '/var/error.log'`],
  ['POST https://a.example.org/hooks/ab answered 503', 'POST https://b.example.org/x?y=z answered 503'],
  ['row 401 is wrong', 'row 404 is wrong'],
  ['Chunk 17', 'Chunk 404', 'Chunk 503'],
])('one kind: %s', (messages) => {
  expect([...new Set(messages.map(errorKind))]).toHaveLength(1)
})

const STATUSES = [401, 404, 429, 503]

test.for([
  STATUSES.map((status) => `The endpoint answered ${status}`),
  STATUSES.map((status) => `Request failed with status code ${status}`),
  STATUSES.map((status) => `HTTP ${status}`),
  STATUSES.map((status) => `Failed to fetch user: ${status}`),
  STATUSES.map((status) => `Could not upload file (${status})`),
  STATUSES.map((status) => `POST https://api.example.org/v1/x ${status}`),
  STATUSES.map((status) => `Slack ${status}: request failed`),
  STATUSES.map((status) => `${status} from the payment provider`),
  STATUSES.map((status) => `POST https://example.org/hooks/12 failed: ${status}`),
  STATUSES.map((status) => `Upload refused (${status})`),
  STATUSES.map((status) => `{"status":${status},"id":"a1"}`),
  ['Request failed: Unauthorized', 'Request failed: Not Found', 'Request failed: Bad Gateway'],
  ['S3 said AccessDenied', 'S3 said NoSuchKey'],
  ['connect ECONNREFUSED 10.0.0.1:443', 'connect ETIMEDOUT 10.0.0.1:443'],
  ['ffmpeg exited with code 1', 'ffmpeg exited with code 137'],
  ['Customer Alice not found', 'Invoice Alice not found', 'Customer Alice is blocked', 'Customer card not found'],
  ['Cannot bill account=suspended', 'Cannot bill account=missing'],
  ['ffmpeg not found', 'convert not found'],
  ['user alice not found', 'user table not found', 'user credentials not found', 'user alice is not verified'],
  ['user signup failed', 'user merge failed', 'user sync: timeout', 'user deletion: timeout', 'user alice: timeout'],
  ['failed to load user avatar', 'failed to load user history', 'no quota for user uploads', 'no quota for user bob'],
  ['login failed for user bob: wrong password', 'login failed for user bob: account locked'],
  ['mail to user bounced', 'mail to user delayed', 'mail to user deferred'],
  ['User email is invalid', 'User password is invalid'],
  ['OAuth said "invalid_grant"', 'OAuth said "rate_limited"'],
])('several kinds: %s', (messages) => {
  expect([...new Set(messages.map(errorKind))]).toHaveLength(messages.length)
})

test('a signature goes by names, codes and causes too', () => {
  const fetchFailed = (cause: Partial<ErrorInfo>) =>
    signatureOf({
      name: 'TypeError',
      message: 'fetch failed',
      cause: { name: 'Error', message: 'no route to 10.0.0.1', ...cause },
    })
  const kinds = [
    {},
    { code: 'ECONNRESET' },
    { code: '23505' },
    { name: 'AbortError' },
    { message: 'certificate has expired' },
  ]
  expect(new Set(kinds.map(fetchFailed)).size).toBe(kinds.length)
  expect(fetchFailed({ message: 'no route to 10.9.9.9' })).toBe(fetchFailed({}))
})
