from beambench.cli.main import main

raise SystemExit(main())
