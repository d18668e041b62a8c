# One run, which has left its watermark at the row "washer".
job: stock
datasources: {db: released}
sources:
  Erp:
    query: SELECT code, amount, changed FROM erp_stock
    changes: {watermark: changed}
    fields: {code: text, amount: integer, changed: datetime}
staging:
  Stock: {table: stock, key: code, from: Erp, fields: {amount: amount}}
