"""Looking inside a build: why it runs, what each stage made, and where the time went.

Nothing here changes a build folder. What has to be compiled is compiled in a scratch folder.
"""
