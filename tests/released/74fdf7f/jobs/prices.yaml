# Two runs. The second has skipped rows by their hashes, and has rejected one.
job: prices
datasources: {db: released}
rejects: {accept: 1}
sources:
  Prices:
    file: prices.csv
    changes: hash
    fields: {Code: text, Name: text, Amount: "decimal(8,2)", Since: date}
staging:
  Price: {table: price, key: code, from: Prices, fields: {name: Name, amount: Amount, since: Since}}
