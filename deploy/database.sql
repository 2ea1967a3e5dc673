-- Rensei's database and its owner. Run it once with psql, as a superuser.
\set ON_ERROR_STOP on
\getenv password DATABASE_PASSWORD
CREATE ROLE rensei LOGIN CREATEROLE PASSWORD :'password';
CREATE DATABASE rensei OWNER rensei;
\connect rensei
CREATE EXTENSION IF NOT EXISTS vector;
