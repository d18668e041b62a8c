# The frozen copy that mock1 runs. To change it, promote customers.yaml again.
job: customers
datasources:
  db: released_dev
milestones:
  dev: {}
  mock1:
    datasources:
      db: released
value_maps:
  Country:
    values:
      Germany: DE
      Norway: 'NO'
datasets:
  Customers:
    targets:
      KNA1:
        key:
        - KUNNR
        fields:
          KUNNR:
            type: text(10)
          NAME1:
            type: text(35)
          LAND1:
            type: text(3)
          KTOKD:
            type: text(4)
        sources:
          ERP:
            table: real_customer
            key:
            - id
            mappings:
              KUNNR:
                copy: id
              NAME1:
                rule: |
                  UPPER(name)
              LAND1:
                xref: Country
                from: country
              KTOKD:
                default: '0001'
        export:
          file: out/{{Milestone}}/KNA1.csv
steps:
- dataset: Customers
views:
- name: '"real_customer"'
  sql: CREATE VIEW real_customer AS SELECT * FROM erp_customer WHERE name <> 'Test'
  datasource: db
locked:
  milestone: mock1
  promoted_from: dev
  procedures: {}
