from recjax.cli.main import main

main()
