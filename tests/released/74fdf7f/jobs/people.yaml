# Three runs: a clean one, one that was undone, and one with rejects and a warning.
job: people
datasources: {db: released}
sources:
  People:
    file: people.csv
    fields: {Code: text, Name: text, Hired: date, Pay: "decimal(8,2)", Unit: text}
staging:
  Unit: {table: unit, key: code}
  Person:
    table: person
    key: code
    from: People
    fields: {name: Name, hired: Hired, pay: Pay, unit_id: {from: Unit, lookup: Unit}}
steps:
  - transaction: Load
    steps:
      - validate: Person
        where: pay > 9000
        message: the pay is high
        reject: false
      - apply: Person
