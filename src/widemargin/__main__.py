from widemargin.cli import main

main()
