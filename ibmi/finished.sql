-- The table that `jrnsync receivers --publish JRNSYNC/FINISHED` writes and the exit program KEEPRCV reads.
-- A row with a blank receiver puts its journal under guard.
CREATE TABLE JRNSYNC.FINISHED (
  PUBLISHER        CHAR(10) NOT NULL,
  JOURNAL_LIBRARY  CHAR(10) NOT NULL,
  JOURNAL_NAME     CHAR(10) NOT NULL,
  RECEIVER_LIBRARY CHAR(10) NOT NULL,
  RECEIVER_NAME    CHAR(10) NOT NULL,
  DETACHED         CHAR(13) NOT NULL,
  PRIMARY KEY (JOURNAL_LIBRARY, JOURNAL_NAME, PUBLISHER,
               RECEIVER_LIBRARY, RECEIVER_NAME)
);

-- Exit programs run as QUSER. Only the profile that publishes may write.
REVOKE ALL ON JRNSYNC.FINISHED FROM PUBLIC;
GRANT SELECT ON JRNSYNC.FINISHED TO QUSER;
