from rankfill.cli.main import main

main()
