from rotina.cli import main

main()
