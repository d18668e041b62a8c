# One run, with --var bonus=7, which is paused before Cards.
job: accounts
datasources: {db: released}
variables: {bonus: 1}
sources:
  Accounts:
    file: accounts.csv
    fields: {Code: text, Balance: integer, Card: text}
staging:
  Account: {table: account, key: code, from: Accounts, fields: {balance: Balance}}
  Card:
    table: card
    key: code
    from: Accounts
    fields: {code: Card, account_id: {from: Code, lookup: Account}}
steps:
  - apply: Account
  - sql: UPDATE account SET balance = balance + {{bonus}}
  - transaction: Cards
    breakpoint: true
    steps:
      - apply: Card
  - sql: UPDATE account SET balance = balance * {{bonus}}
    name: multiply
