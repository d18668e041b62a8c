# Frozen for mock1, and run there once. The view "real_customer" was only in dev's database.
job: customers
datasources: {db: released_dev}
milestones:
  dev: {}
  mock1: {datasources: {db: released}}
value_maps:
  Country: {values: {Germany: DE, Norway: "NO"}}
datasets:
  Customers:
    targets:
      KNA1:
        key: [KUNNR]
        fields: {KUNNR: text(10), NAME1: text(35), LAND1: text(3), KTOKD: text(4)}
        export: out/{{Milestone}}/KNA1.csv
        sources:
          ERP:
            table: real_customer
            key: [id]
            mappings:
              KUNNR: {copy: id}
              NAME1: {rule: name.sql}
              LAND1: {xref: Country, from: country}
              KTOKD: {default: "0001"}
steps:
  - dataset: Customers
