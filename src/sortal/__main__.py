from sortal.cli import main

raise SystemExit(main())
