from halbuild.cli import main

raise SystemExit(main())
