from scoregraph.app.cli import main

main()
