from recdq.cli import main

main()
