from clawhub.cli.main import main

main()
