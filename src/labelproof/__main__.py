from labelproof.cli.app import main

main()
