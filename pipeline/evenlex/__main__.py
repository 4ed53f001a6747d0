from evenlex.cli import main

main()
