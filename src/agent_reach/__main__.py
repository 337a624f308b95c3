from agent_reach.cli.main import main

main()
