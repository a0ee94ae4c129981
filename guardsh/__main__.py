from guardsh.shell.main import main

main()
