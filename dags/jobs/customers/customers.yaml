job: customers
description: Migrate the customers of Lanternfish Ferries from the old system to the new one.
tags: [sample, migration]

datasources: # in real life, the ids of Airflow connections
  work: sqlite:///../../databases/work.db
  legacy: sqlite:///../../databases/legacy.db
  erp: sqlite:///../../databases/erp_dev.db

variables: {company: "1000"}

milestones:
  dev: {}
  mock1:
    datasources: {work: same, legacy: same, erp: sqlite:///../../databases/erp_mock1.db}
    variables: {company: "2000"}
    approval: true

views: views/*.sql

steps:
  - refresh_snapshot: SRC_CUSTOMER
    from: {datasource: legacy, table: customers}

  - group: Transform
    steps:
      - truncate: CUSTOMER
      - insert_rule: CUSTOMER_Ins_SEL
        table: CUSTOMER
      - delete_rule: CUSTOMER_Del_TEST_SEL
        table: CUSTOMER
      - group: Fields
        parallel: true
        steps:
          - update_rule: CUSTOMER_Upd_COUNTRY_SEL
            table: CUSTOMER
          - update_rule: CUSTOMER_Upd_COMPANY
            table: CUSTOMER
            query: SELECT ID, {{company}} AS COMPANY_New FROM CUSTOMER

  - insert_rule: CUSTOMER_Export_SEL # the table is in another database: a cross-server rule
    description: Sends the customers to the new system. Look at CUSTOMER in work.db first.
    table: STG_CUSTOMER
    affected_datasource: erp
    existing: update
    breakpoint: true
