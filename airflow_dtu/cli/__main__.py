from airflow_dtu.cli.main import main

main()
