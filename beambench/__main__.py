from beambench.commands.main import main

raise SystemExit(main())
