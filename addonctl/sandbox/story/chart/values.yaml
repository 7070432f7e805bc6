bucket: backups
