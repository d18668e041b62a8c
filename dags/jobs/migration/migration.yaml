job: migration
description: Migrate the customers of Fjellbekk Tools from two legacy systems into one load file.
tags: [sample, mappings]

datasources:
  work: sqlite:///../../databases/migration.db

rejects: {accept: 2} # France is not mapped, and one date is not a date
views: [views/*.sql]

value_maps:
  Country: {values: {Germany: DE, Norway: NO}}
  DiallingCode: {values: {"+46": SE, "+47": NO}}

datasets:
  Customers:
    targets:
      KNA1:
        key: [KUNNR]
        fields:
          KUNNR: text(10)
          NAME1: {type: text(35), required: true}
          ORT01: text(35)
          LAND1: {type: text(3), check_table: T005}
          KTOKD: text(4)
          ERDAT: date
          KLIMK: decimal(11,2)
          BRSCH: text(4)
          ADRNR: text(10)
        export: out/{{Milestone}}/KNA1.csv
        reports:
          WithoutCity: {level: information, query: "SELECT KUNNR, NAME1 FROM KNA1 WHERE ORT01 IS NULL"}
        sources:
          LEGACY:
            table: SRC_CUSTOMER
            key: [id]
            where: since IS NULL OR since >= '2000-01-01'
            joins:
              address: {table: SRC_ADDRESS, "on": address.customer_id = SRC_CUSTOMER.id}
            mappings:
              KUNNR: {copy: id}
              NAME1: {rule: UPPER(name)}
              ORT01: {copy: address.city}
              LAND1: {xref: Country, from: country}
              KTOKD: {default: "0001"}
              ERDAT: {copy: since}
              KLIMK: {copy: credit}
              BRSCH: {construct: supplied/industries.csv}
              ADRNR: internal
            rules:
              - delete_rule: test_customers
                query: SELECT id FROM KNA1_LEGACY WHERE name LIKE 'TEST%'
                after: KNA1_LEGACY_insert
          SHOP:
            table: SHOP_BUYER
            key: [email]
            mappings:
              KUNNR: {copy: buyer_no}
              NAME1: {view: true} # views/KNA1_SHOP_Upd_NAME1_SEL.sql
              ORT01: {copy: ort01}
              LAND1:
                rule: {mssql: "LEFT(phone, 3)", postgresql: "LEFT(phone, 3)", sqlite: "substr(phone, 1, 3)"}
                xref: DiallingCode
              KTOKD: {default: "0002"}
              ERDAT: {copy: joined}
              KLIMK: {default: 0}
              BRSCH: not_used
              ADRNR: internal

steps:
  - dataset: Customers
